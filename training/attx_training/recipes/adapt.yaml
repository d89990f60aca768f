# What `attx adapt` does to the dense network, once for each fold.
name: adapt
architecture: {kind: dense}
start_from: dense
scenes: {steps_per_epoch: 30, tiles_share: 3, drawn_share: 1}
degradations: {illumination: 0.5, defocus: 0.1, shadow: 0.15, colour_jitter: 0.3}
schedule: {epochs: 8, warmup_epochs: 0.5, batch_size: 16, rate: 0.0007, weight_decay: 0}
