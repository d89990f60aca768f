# AttXNet's Algorithm 1 on the paper's split. The data folder is SDNET2018's decks.
name: attxnet
seed: 42
architecture: {kind: classifier, backbone: resnet18, attention: cbam, input_px: 224}
start_from: imagenet
split: {by: tile, shares: [0.7, 0.15, 0.15]}
focal: {alpha: 0.75, gamma: 2.0}
degradations:
  illumination: 0.5
  motion_blur: 0.3
  defocus: 0.2
  fog: 0.2
  shadow: 0.25
  perspective: 0.2
  colour_jitter: 0.3
  low_light: 0.2
schedule: {epochs: 40, warmup_epochs: 3, batch_size: 64, rate: 0.001, weight_decay: 0.0001}
