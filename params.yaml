budget: quick                 # smoke (tests), quick (minutes on a laptop), hour, or paper (the full recipes)
data:                         # a generated stand-in, or the folder or archive of the real one: docs/data.md
  s3dis: data/generated/s3dis # or the folder that holds the real Area_1 to Area_6
  scannet: data/generated/scannet
  modelnet40: data/generated/modelnet40
  modelnet40_normals: data/generated/modelnet40_normals
  scanobjectnn: data/generated/scanobjectnn
  scanobjectnn_nobg: data/generated/scanobjectnn_nobg
  shapenetpart: data/generated/shapenetpart
  kitti: data/generated/kitti

seeds: [0]                    # with [0, 1, 2], each run is trained three times and tables show mean ± spread
device: auto                  # or cpu, cuda, cuda:1, mps
precision: auto               # or float32, bfloat16
launcher: ""                  # to train each run on several devices: torchrun --standalone --nproc-per-node 4

# Each line is one model, with the stages train@NAME and evaluate@NAME, under the first table that shows it.
# `<<: *other` copies the keys of the line marked `&other`. docs/pipeline.md explains every key.
runs:
  # Table II: S3DIS, six folds
  s3dis_area1: {data: s3dis, test: Area_1, network: fptransformer, recipe: s3dis_adamw}
  s3dis_area2: {data: s3dis, test: Area_2, network: fptransformer, recipe: s3dis_adamw}
  s3dis_area3: {data: s3dis, test: Area_3, network: fptransformer, recipe: s3dis_adamw}
  s3dis_area4: {data: s3dis, test: Area_4, network: fptransformer, recipe: s3dis_adamw}
  s3dis_area5: {data: s3dis, test: Area_5, network: fptransformer, recipe: s3dis_adamw}
  s3dis_area6: {data: s3dis, test: Area_6, network: fptransformer, recipe: s3dis_adamw}
  s3dis_baseline_area1: {data: s3dis, test: Area_1, network: point_transformer, recipe: s3dis_adamw}
  s3dis_baseline_area2: {data: s3dis, test: Area_2, network: point_transformer, recipe: s3dis_adamw}
  s3dis_baseline_area3: {data: s3dis, test: Area_3, network: point_transformer, recipe: s3dis_adamw}
  s3dis_baseline_area4: {data: s3dis, test: Area_4, network: point_transformer, recipe: s3dis_adamw}
  s3dis_baseline_area5: {data: s3dis, test: Area_5, network: point_transformer, recipe: s3dis_adamw}
  s3dis_baseline_area6: {data: s3dis, test: Area_6, network: point_transformer, recipe: s3dis_adamw}

  # Tables I and XIV: S3DIS, Area 5
  s3dis_pointnet2: &area5 {data: s3dis, test: Area_5, network: pointnet2, recipe: s3dis_adamw}
  s3dis_fpconv: &fpconv5 {<<: *area5, network: fpconv, options: {sigma: 0.2}}
  s3dis_minkunet: {<<: *area5, network: minkunet, recipe: minkunet, times: {voxel_size: 2.5}}

  # Table X: downsampling
  s3dis_gds: &ablation {<<: *area5, network: fptransformer, options: {downsampling: gds}}
  s3dis_tds: {<<: *ablation, options: {downsampling: tds}}

  # Table VIII: position encodings
  s3dis_local_sines: {<<: *ablation, options: {downsampling: tds, position: local, encoder: sinusoidal}}
  s3dis_global_sines: {<<: *ablation, options: {downsampling: tds, position: global, encoder: sinusoidal}}
  s3dis_full_sines: {<<: *ablation, options: {downsampling: tds, position: full, encoder: sinusoidal}}
  s3dis_local_mlp: {<<: *ablation, options: {downsampling: tds, position: local}}
  s3dis_global_mlp: {<<: *ablation, options: {downsampling: tds, position: global}}

  # Table IX: middle channels
  s3dis_middle_wide: {<<: *ablation, options: {middle_channels: [8, 16, 32, 64, 128]}}
  s3dis_middle_narrow: {<<: *ablation, options: {middle_channels: [2, 4, 8, 16, 32]}}
  s3dis_middle_flat: {<<: *ablation, options: {middle_channels: [8, 8, 16, 16, 32]}}

  # Table III: ScanNet
  scannet_pointnet2: &scannet {data: scannet, test: val, network: pointnet2, recipe: scannet}
  scannet_minkunet: &minkunet {<<: *scannet, network: minkunet, recipe: minkunet}
  scannet_fptransformer: &deep {<<: *scannet, network: fptransformer, options: {depths: [1, 3, 9, 3, 3]}}
  scannet_point_transformer: &pt {<<: *deep, network: point_transformer}

  # Table XI: voxel size. 2 cm becomes 5 cm, and a budget's coarser voxels grow alike.
  scannet_tds: &tds {<<: *deep, options: {depths: [1, 3, 9, 3, 3], downsampling: tds}}
  scannet_tds_coarse: {<<: *tds, times: {voxel_size: 2.5}}
  scannet_minkunet_coarse: {<<: *minkunet, times: {voxel_size: 2.5}}
  scannet_point_transformer_coarse: {<<: *pt, times: {voxel_size: 2.5}}

  # Table VI and Fig. 7: classification
  modelnet40_pointnet2: &modelnet {data: modelnet40, test: test, network: pointnet2, recipe: pooled_shapes}
  modelnet40_fpconv: {<<: *modelnet, network: fpconv}
  modelnet40_point_transformer: &attended {<<: *modelnet, network: point_transformer, recipe: classification}
  modelnet40_fptransformer: {<<: *attended, network: fptransformer}
  scanobjectnn_pointnet2: &objects {<<: *modelnet, data: scanobjectnn}
  scanobjectnn_fpconv: &fpconv {<<: *objects, network: fpconv, options: {sigma: 1.2}}
  scanobjectnn_point_transformer: {<<: *attended, data: scanobjectnn}
  scanobjectnn_fptransformer: {<<: *attended, data: scanobjectnn, network: fptransformer}

  # Table XV: background
  nobg_pointnet2: &nobg {<<: *modelnet, data: scanobjectnn_nobg}
  nobg_fpconv: {<<: *nobg, network: fpconv}
  nobg_fptransformer: {<<: *attended, data: scanobjectnn_nobg, network: fptransformer}

  # Table XIII: FPConv's sigma
  scanobjectnn_sigma_08: {<<: *fpconv, options: {sigma: 0.8}}
  scanobjectnn_sigma_10: {<<: *fpconv, options: {sigma: 1.0}}
  scanobjectnn_sigma_14: {<<: *fpconv, options: {sigma: 1.4}}
  scanobjectnn_sigma_16: {<<: *fpconv, options: {sigma: 1.6}}
  s3dis_sigma_01: {<<: *fpconv5, options: {sigma: 0.1}}
  s3dis_sigma_04: {<<: *fpconv5, options: {sigma: 0.4}}
  s3dis_sigma_06: {<<: *fpconv5, options: {sigma: 0.6}}
  s3dis_sigma_08: {<<: *fpconv5, options: {sigma: 0.8}}

  # Table VII: normals
  normals_pointnet2: &normals {data: modelnet40_normals, test: test, network: pointnet2, recipe: normals}
  normals_fpconv: {<<: *normals, network: fpconv}
  normals_fptransformer: {<<: *normals, network: fptransformer}

  # Tables 1 to 3 of the MLMSPT paper
  modelnet40_mlmspt: &mlmspt {<<: *modelnet, network: mlmspt, recipe: mlmspt}
  shapenetpart_mlmspt: {<<: *mlmspt, data: shapenetpart, recipe: mlmspt_parts}
  mlmspt_baseline: {<<: *mlmspt, options: {ppt: false, mlt: false, mst: false}}
  mlmspt_ppt: {<<: *mlmspt, options: {mlt: false, mst: false}}
  mlmspt_ppt_mlt: {<<: *mlmspt, options: {mst: false}}
  mlmspt_ppt_mst: {<<: *mlmspt, options: {mlt: false}}

  # Table IV: detection on ScanNet
  votenet_pointnet2: &votenet {data: scannet, test: val, task: detection, network: votenet, recipe: votenet}
  votenet_fptransformer: &voting {<<: *votenet, recipe: votenet_longer, options: {backbone: fptransformer}}
  votenet_mm_pointnet2: {<<: *votenet, recipe: votenet_mm}
  votenet_mm_fptransformer: {<<: *voting, recipe: votenet_mm_longer}
  groupfree_pointnet2: &groupfree {<<: *votenet, network: groupfree, recipe: groupfree}
  groupfree_fptransformer: {<<: *groupfree, options: {backbone: fptransformer}}
  groupfree_large_pointnet2: &large {<<: *groupfree, options: {widen: 2}, times: {layers: 2, candidates: 2}}
  groupfree_large_fptransformer: {<<: *large, options: {backbone: fptransformer}}

  # Table XII: neighbours. Case 5 is votenet_fptransformer.
  neighbours_case1: {<<: *voting, options: {backbone: fptransformer, neighbours: [8, 64, 16, 16, 16]}}
  neighbours_case2: {<<: *voting, options: {backbone: fptransformer, neighbours: [8, 64, 32, 16, 16]}}
  neighbours_case3: {<<: *voting, options: {backbone: fptransformer, neighbours: [8, 32, 16, 16, 16]}}
  neighbours_case4: {<<: *voting, options: {backbone: fptransformer, neighbours: [8, 32, 8, 8, 8]}}
  neighbours_case6: {<<: *voting, options: {backbone: fptransformer, neighbours: [8, 24, 8, 8, 8]}}

  # Table V: detection on KITTI
  pointrcnn_pointnet2: &pointrcnn {data: kitti, test: val, network: pointrcnn, recipe: pointrcnn}
  pointrcnn_point_transformer: {<<: *pointrcnn, options: {backbone: point_transformer}}
  pointrcnn_fptransformer: {<<: *pointrcnn, options: {backbone: fptransformer}}
  pvrcnn_pointnet2: &pvrcnn {<<: *pointrcnn, network: pvrcnn, recipe: pvrcnn}
  pvrcnn_point_transformer: {<<: *pvrcnn, options: {backbone: point_transformer}}
  pvrcnn_fptransformer: {<<: *pvrcnn, options: {backbone: fptransformer}}

# The published recipes, at full length. A crop is one sample: part of a room, a shape or a frame.
recipes:
  s3dis_adamw: &release       # what the authors' release runs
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
  s3dis_sgd: &text            # what the paper's text says
    <<: *release
    optimizer: sgd
    learning_rate: 0.5
    momentum: 0.9
    weight_decay: 0.0001
    drops: [0.3, 0.6, 0.9]
  scannet:
    <<: *text
    learning_rate: 0.1
    visits_per_epoch: 6
    voxel_size: 0.02
    crop_points: 120000
    augmentations: [rotate_z, flip, scale, fine_jitter]
  minkunet:                   # of MinkowskiNet's authors
    optimizer: sgd
    learning_rate: 0.1
    dampening: 0.1
    weight_decay: 0.0001
    schedule: polynomial
    steps: 120000
    voxel_size: 0.02
    crop_points: 400000
    crops_per_step: 9
    crops_per_device: 9
    augmentations: [rotate_z, flip, scale, auto_contrast, colour_shift, colour_jitter]

  classification: &shapes
    optimizer: sgd
    learning_rate: 0.1
    final_rate: 0.001
    epochs: 350
    crop_points: 1024
    crops_per_step: 32
    crops_per_device: 32
    augmentations: [stretch, shift]
  pooled_shapes: {<<: *shapes, options: {dropout: 0.4}}  # for PointNet++ and FPConv, whose default is 0.5
  normals: {<<: *shapes, learning_rate: 0.05, final_rate: 0.0005, epochs: 200, augmentations: []}
  mlmspt: &adam
    <<: *shapes
    optimizer: adam
    learning_rate: 0.01
    final_rate: 0
    epochs: 250
    augmentations: [point_dropout, wide_scale, shift]
  mlmspt_parts: {<<: *adam, epochs: 200, crop_points: 2048, crops_per_step: 16}

  votenet: &original          # of VoteNet's authors
    optimizer: adam
    learning_rate: 0.001
    schedule: steps
    drops: [0.444, 0.667, 0.889]
    norm_momentum: 0.5
    norm_halvings: 8
    epochs: 180
    crop_points: 40000
    crops_per_step: 8
    crops_per_device: 8
    augmentations: [flip, turn_slightly]
  votenet_longer: {<<: *original, epochs: 260, crop_points: 40960}  # the paper's, for FPTransformer
  votenet_mm: &votenet_mm     # MMDetection3D's, starred in Table IV
    optimizer: adamw
    learning_rate: 0.008
    weight_decay: 0.01
    gradient_clip: 10
    schedule: steps
    drops: [0.667, 0.889]
    epochs: 36
    visits_per_epoch: 5
    crop_points: 40000
    crops_per_step: 64
    crops_per_device: 8
    augmentations: [flip, turn_slightly]
    options: {fewest_points: 6}
  votenet_mm_longer: {<<: *votenet_mm, epochs: 52, crop_points: 40960}
  groupfree:
    optimizer: adamw
    learning_rate: 0.006
    rate_factors: {decoder.: 0.1}
    weight_decay: 0.0005
    gradient_clip: 0.1
    schedule: steps
    drops: [0.7, 0.85]
    epochs: 400
    crop_points: 50000
    crops_per_step: 32
    crops_per_device: 8
    augmentations: [flip, turn_slightly]
    options: {layers: 6, candidates: 256}
  pointrcnn: &openpcdet       # OpenPCDet's
    optimizer: adamw
    learning_rate: 0.01
    final_rate: 0.0000001
    momentum: 0.95
    beta2: 0.99
    weight_decay: 0.01
    gradient_clip: 10
    schedule: one_cycle
    warmup: 0.4
    epochs: 80
    crop_points: 16384
    crops_per_step: 16
    crops_per_device: 2
    augmentations: [top_up_objects, flip_sideways, turn, scale_slightly]
  pvrcnn:
    <<: *openpcdet
    crop_points: 200000       # PV-RCNN never repeats points, so this takes them all
    augmentations: [add_objects, flip_sideways, turn, scale_slightly]

# What each budget changes in each recipe. Any key of a recipe may appear.
budgets:
  smoke:
    s3dis_adamw: &few_crops {points: 4096, crop_points: 1024, crops_per_step: 1, voxel_size: 0.1}
    s3dis_sgd: *few_crops
    scannet: *few_crops
    minkunet: {<<: *few_crops, options: {stem_width: 16, widths: [16, 16, 16, 16], depths: [1, 1, 1, 1]}}
    classification: &few_shapes {steps: 2, crop_points: 128, crops_per_step: 4}
    pooled_shapes: *few_shapes
    normals: *few_shapes
    mlmspt: *few_shapes
    mlmspt_parts: *few_shapes
    votenet: &few_rooms
      steps: 2
      crop_points: 512
      crops_per_step: 1
      options: {sizes: [128, 64, 32, 16], candidates: 16}
    votenet_longer: *few_rooms
    votenet_mm: *few_rooms
    votenet_mm_longer: *few_rooms
    groupfree: {<<: *few_rooms, options: {sizes: [128, 64, 32, 16], candidates: 16, layers: 1}}
    pointrcnn:
      steps: 2
      crop_points: 512
      crops_per_step: 1
      options: {regions: 8, proposals: 8, head_width: 16, region_width: 16, region_points: 32}
    pvrcnn:
      steps: 2
      crop_points: 1024
      crops_per_step: 1
      options:
        {extent: [0, -12.8, -3, 32, 12.8, 1], voxel_size: [0.1, 0.1, 0.1], voxel_widths: [16, 16, 16, 16, 16],
         map_widths: [16, 16], map_depth: 1, keypoints: 64, grid: 2, regions: 8, proposals: 8, head_width: 16}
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
    scannet: &short_scannet {<<: *short, optimizer: adamw, weight_decay: 0.05, voxel_size: 0.05}
    minkunet: &short_minkunet {<<: *short_scannet, learning_rate: 0.002, frozen_norms: 0.2}
    classification: &short_shapes
      optimizer: adamw
      learning_rate: 0.002
      final_rate: 0
      weight_decay: 0.05
      warmup: 0.05
      steps: 300
      crop_points: 256
      label_smoothing: 0.2
      augmentations: [scale]
      options: {dropout: 0.2}
    pooled_shapes: &short_pooled
      <<: *short_shapes
      learning_rate: 0.003
      options: {sizes: [96, 24], radii: [0.3, 0.6], neighbours: [16, 16], width_factor: 0.5, dropout: 0.2}
    normals: &short_normals
      <<: *short_shapes
      learning_rate: 0.005
      crop_points: 1024
      crops_per_step: 4
      label_smoothing: 0
      signed_normals: false   # few shapes cannot teach which side is out
      augmentations: [rotate_z, flip, stretch]
      options: {}
    mlmspt: &short_mlmspt
      <<: *short_shapes
      learning_rate: 0.001
      crop_points: 128
      options: {width: 32, heads: 2, head_widths: [512, 256, 128], dropout: 0.2}
    mlmspt_parts: &short_parts {<<: *short_mlmspt, crop_points: 512, crops_per_step: 8, label_smoothing: 0}
    votenet: &short_rooms
      steps: 2000
      crop_points: 4096
      crops_per_step: 1
      learning_rate: 0.005
      beta2: 0.99
      schedule: cosine
      warmup: 0.05
      norm_momentum: 0.05
      norm_halvings: 0
      frozen_norms: 0.3
      gradient_clip: 10
      options: {sizes: [1024, 512, 128, 32], width: 128}
    votenet_longer: *short_rooms
    votenet_mm: *short_rooms
    votenet_mm_longer: *short_rooms
    groupfree: &short_groupfree
      <<: *short_rooms
      gradient_clip: 0.1
      options:
        {sizes: [1024, 512, 128, 32], width: 96, candidates: 128, layers: 2, feedforward: 256, dropout: 0}
    pointrcnn: &short_pointrcnn
      steps: 250
      crop_points: 4096
      crops_per_step: 2
      learning_rate: 0.006
      warmup: 0.1
      frozen_norms: 0.2
      options:
        {extent: &near [0, -25.6, -3, 44.8, 25.6, 1], regions: 32, head_width: 64,
         region_width: 32, region_points: 128}
    pvrcnn: &short_pvrcnn
      <<: *short_pointrcnn
      crop_points: 8192
      options:
        {extent: *near, voxel_size: [0.1, 0.1, 0.1], voxel_widths: [16, 16, 32, 32, 32],
         map_widths: [32, 64], map_depth: 3, keypoints: 512, source_widths: [16, 16, 16, 32, 32],
         keypoint_width: 32, grid: 4, grid_width: 16, regions: 32, head_width: 64}
  hour:
    s3dis_adamw: {<<: *short, points: 5000000}
    s3dis_sgd: {<<: *short, points: 5000000, learning_rate: 0.05}
    scannet: {<<: *short_scannet, points: 5000000}
    minkunet: {<<: *short_minkunet, points: 5000000}
    classification: {<<: *short_shapes, steps: 7000}
    pooled_shapes: {<<: *short_pooled, steps: 4000}
    normals: {<<: *short_normals, steps: 1500}
    mlmspt: {<<: *short_mlmspt, steps: 2000}
    mlmspt_parts: {<<: *short_parts, steps: 1200}
    votenet: &longer_rooms {<<: *short_rooms, steps: 4800, crops_per_step: 2}
    votenet_longer: *longer_rooms
    votenet_mm: *longer_rooms
    votenet_mm_longer: *longer_rooms
    groupfree: {<<: *short_groupfree, steps: 4800, crops_per_step: 2}
    pointrcnn: {<<: *short_pointrcnn, steps: 1000}
    pvrcnn: {<<: *short_pvrcnn, steps: 1500}
  paper: {}

# The size of each stand-in at each budget. Spacing is in metres, and shapes are counted by class.
generated:
  s3dis:
    smoke: {rooms_per_area: 1, spacing: 0.2}
    quick: {rooms_per_area: 3, spacing: 0.04}
    hour: {rooms_per_area: 5, spacing: 0.04}
    paper: {rooms_per_area: 10, spacing: 0.02}
  scannet:
    smoke: {train: 2, val: 1, spacing: 0.15}
    quick: {train: 12, val: 4, spacing: 0.04}
    hour: {train: 48, val: 12, spacing: 0.03}
    paper: {train: 120, val: 32, spacing: 0.02}
  modelnet40: &shape_sets
    smoke: {train: 1, test: 1, points: 256}
    quick: {train: 12, test: 4, points: 1024}
    hour: {train: 60, test: 16, points: 2048}
    paper: {train: 200, test: 50, points: 2048}
  scanobjectnn: *shape_sets
  scanobjectnn_nobg: *shape_sets
  modelnet40_normals: &in_text {<<: *shape_sets, paper: {train: 60, test: 16, points: 2048}}
  shapenetpart: *in_text
  kitti:
    smoke: {train_frames: 4, val_frames: 2, beams: 32}
    quick: {train_frames: 48, val_frames: 32}
    hour: {train_frames: 400, val_frames: 100}
    paper: {train_frames: 3712, val_frames: 400}
