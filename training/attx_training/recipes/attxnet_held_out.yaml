# The yardstick for dense_held_out: the paper's recipe on the same tiles, for 12 epochs.
name: attxnet_held_out
seed: 42
architecture: {kind: classifier, backbone: resnet18, attention: cbam, input_px: 224}
start_from: imagenet
split: {by: slab, test_slabs: [3], validation_photos: [7004, 7012, 7019, 7026]}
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
schedule: {epochs: 12, warmup_epochs: 3, batch_size: 64, rate: 0.001, weight_decay: 0.0001}
