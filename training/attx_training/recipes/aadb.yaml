# AADB's full model. Train it on the source domain, then again with --start-from on the target.
name: aadb
seed: 42
architecture: {kind: classifier, backbone: mobilenetv2_100, attention: cbam, input_px: 224}
start_from: imagenet
classes: all
split: {by: group, shares: [0.8, 0.1, 0.1]}
augmentation: affine
loss: cross_entropy
drop_block: {b0: 1, p0: 0.05, alpha: 0.2, beta: 0.01, max_block: 4, max_share: 0.3}
schedule:
  epochs: 15
  warmup_epochs: 0.5
  batch_size: 32
  rate: 0.0003
  weight_decay: 0
  best_by: validation_loss
  plateau: {factor: 0.5, patience: 3}
  stop_patience: 5
