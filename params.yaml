budget: quick                 # smoke (tests), quick (minutes on a laptop), hour, or paper (the full recipes)
data:
  s3dis: data/generated/s3dis # or the folder that holds the real Area_1 to Area_6

device: auto                  # or cpu, cuda, cuda:1, mps
precision: auto               # or float32, bfloat16

# Each line is one model, with the stages train@NAME and evaluate@NAME. A run may also have
# `seed`, `options` (arguments of the network) and `changes` (to its recipe, at every budget).
runs:
  s3dis_area1: {data: s3dis, test: Area_1, network: fptransformer, recipe: s3dis_adamw}
  s3dis_area2: {data: s3dis, test: Area_2, network: fptransformer, recipe: s3dis_adamw}
  s3dis_area3: {data: s3dis, test: Area_3, network: fptransformer, recipe: s3dis_adamw}
  s3dis_area4: {data: s3dis, test: Area_4, network: fptransformer, recipe: s3dis_adamw}
  s3dis_area5: {data: s3dis, test: Area_5, network: fptransformer, recipe: s3dis_adamw}
  s3dis_area6: {data: s3dis, test: Area_6, network: fptransformer, recipe: s3dis_adamw}

# The published recipes, at full length. docs/pipeline.md explains every key.
recipes:
  s3dis_adamw:                # what the authors' release runs
    optimizer: adamw
    learning_rate: 0.006
    weight_decay: 0.05
    schedule: steps
    drops: [0.6, 0.8]
    epochs: 100
    visits_per_epoch: 30
    voxel_size: 0.04
    crop_points: 80000
    crops_per_step: 16
    crops_per_device: 4
    augmentations: [scale, auto_contrast, colour_shift, colour_jitter, hue_saturation]
  s3dis_sgd:                  # what the paper's text says
    optimizer: sgd
    learning_rate: 0.5
    momentum: 0.9
    weight_decay: 0.0001
    schedule: steps
    drops: [0.3, 0.6, 0.9]
    epochs: 100
    visits_per_epoch: 30
    voxel_size: 0.04
    crop_points: 80000
    crops_per_step: 16
    crops_per_device: 4
    augmentations: [scale, auto_contrast, colour_shift, colour_jitter, hue_saturation]

# What each budget changes in each recipe. Any key of a recipe may appear.
budgets:
  smoke:
    s3dis_adamw: {points: 4096, crop_points: 1024, crops_per_step: 1, voxel_size: 0.1}
    s3dis_sgd: {points: 4096, crop_points: 1024, crops_per_step: 1, voxel_size: 0.1}
  quick:
    s3dis_adamw: &short       # few steps learn most from coarse, wide crops, with rare classes weighted up
      points: 2000000
      voxel_size: 0.08
      crop_points: 8192
      crops_per_step: 1
      learning_rate: 0.008
      schedule: cosine
      warmup: 0.05
      class_balance: 0.5
      augmentations: [flip, scale, auto_contrast, colour_shift, colour_jitter]
    s3dis_sgd: {<<: *short, learning_rate: 0.05}
  hour:
    s3dis_adamw: {<<: *short, points: 5000000}
    s3dis_sgd: {<<: *short, points: 5000000, learning_rate: 0.05}
  paper:
    s3dis_adamw: {}
    s3dis_sgd: {}

# The size of the generated stand-in at each budget. Spacing is in metres.
generated:
  smoke:
    s3dis: {rooms_per_area: 1, spacing: 0.2, seed: 0}
  quick:
    s3dis: {rooms_per_area: 3, spacing: 0.04, seed: 0}
  hour:
    s3dis: {rooms_per_area: 5, spacing: 0.04, seed: 0}
  paper:
    s3dis: {rooms_per_area: 10, spacing: 0.02, seed: 0}
