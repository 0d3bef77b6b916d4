# snapshot → generate → survey → prepare → train → evaluate → one named stage per table → report. See docs/pipeline.md.
metrics:
  - results
plots:
  - out/plots/density: {template: out/plots/lines.json, x: points, y: oa}
  - out/plots/loss: {template: out/plots/lines.json, x: training_step, y: loss}

stages:
  snapshot:
    desc: Write down the settings and the code that each stage uses, so that it reruns for nothing else.
    cmd: python -m pipelines.snapshot
    outs:
      - out/snapshot: {cache: false}
    deps:
      - params.yaml
      - networks
      - pipelines
      - packages

  generate:
    foreach: ${data}
    do:
      desc: Write a stand-in in the data set's layout. Nothing needs it once the data key points elsewhere.
      cmd: python -m pipelines.generate ${key}
      deps:
        - out/snapshot/generate/${key}.json
      outs:
        # DVC would delete the folder before the stage runs, even if it held someone's real data.
        - data/generated/${key}: {persist: true, cache: false}

  survey:
    foreach: ${data}
    do:
      desc: List the raw files. It runs every time, because DVC does not look inside linked folders.
      cmd: python -m pipelines.survey ${key}
      always_changed: true
      deps:
        - out/snapshot/prepare/${key}.json
        - ${item}
      outs:
        - out/${key}/files.txt: {cache: false}

  prepare:
    foreach: ${data}
    do:
      desc: Turn the raw files into memory-mapped arrays.
      cmd: python -m pipelines.prepare ${key}
      deps:
        - out/snapshot/prepare/${key}.json
        - out/${key}/files.txt
      outs:
        - out/${key}/prepared: {cache: false}

  train:
    foreach: ${runs}
    do:
      desc: Train on every split but the run's test split.
      cmd: python -m pipelines.train ${key}
      deps:
        - out/snapshot/train/${key}.json
        - out/${item.data}/prepared/manifest.json
      outs:
        - out/${budget}/${key}/model

  evaluate:
    foreach: ${runs}
    do:
      desc: Score the run's test split. The model's card holds a hash of the data.
      cmd: python -m pipelines.evaluate ${key}
      deps:
        - out/snapshot/evaluate/${key}.json
        - out/${budget}/${key}/model
      outs:
        - out/${budget}/${key}/result.json

  voting:
    foreach: [modelnet40_fpconv, scanobjectnn_fpconv]
    do:
      desc: Score again, with ten rescaled copies of each shape voting.
      cmd: python -m pipelines.evaluate ${item} voting
      deps:
        - out/snapshot/evaluate/${item}.json
        - out/${budget}/${item}/model
      outs:
        - out/${budget}/${item}/voting.json

  density:
    foreach: [modelnet40_pointnet2, modelnet40_fpconv, modelnet40_point_transformer, modelnet40_fptransformer]
    do:
      desc: Score again, with fewer and fewer points.
      cmd: python -m pipelines.evaluate ${item} density
      deps:
        - out/snapshot/evaluate/${item}.json
        - out/${budget}/${item}/model
      outs:
        - out/${budget}/${item}/density.json

  perturbations:
    foreach: [s3dis_minkunet, s3dis_baseline_area5, s3dis_area5, modelnet40_pointnet2, modelnet40_fpconv]
    do:
      desc: Score again, with the points permuted, shifted, scaled and jittered.
      cmd: python -m pipelines.evaluate ${item} perturbations
      deps:
        - out/snapshot/evaluate/${item}.json
        - out/${budget}/${item}/model
      outs:
        - out/${budget}/${item}/perturbations.json

  # The tables. Each shows the results that it depends on: add a line to see your own run in it.
  eval_s3dis_area5:
    desc: Table I. Semantic segmentation on S3DIS, Area 5.
    cmd: python -m pipelines.tabulate eval_s3dis_area5
    deps:
      - out/snapshot/tables.json
      - out/${budget}/s3dis_pointnet2/result.json
      - out/${budget}/s3dis_fpconv/result.json
      - out/${budget}/s3dis_baseline_area5/result.json
      - out/${budget}/s3dis_area5/result.json
    outs:
      - results/eval_s3dis_area5.json: {cache: false}

  eval_s3dis_6fold:
    desc: Table II. Add up the six confusion matrices and score the sum.
    cmd: python -m pipelines.pool eval_s3dis_6fold
    deps:
      - out/snapshot/tables.json
      - out/${budget}/s3dis_area1/result.json
      - out/${budget}/s3dis_area2/result.json
      - out/${budget}/s3dis_area3/result.json
      - out/${budget}/s3dis_area4/result.json
      - out/${budget}/s3dis_area5/result.json
      - out/${budget}/s3dis_area6/result.json
    outs:
      - results/eval_s3dis_6fold.json: {cache: false}

  eval_s3dis_6fold_baseline:
    desc: Table II, for Point Transformer.
    cmd: python -m pipelines.pool eval_s3dis_6fold_baseline
    deps:
      - out/snapshot/tables.json
      - out/${budget}/s3dis_baseline_area1/result.json
      - out/${budget}/s3dis_baseline_area2/result.json
      - out/${budget}/s3dis_baseline_area3/result.json
      - out/${budget}/s3dis_baseline_area4/result.json
      - out/${budget}/s3dis_baseline_area5/result.json
      - out/${budget}/s3dis_baseline_area6/result.json
    outs:
      - results/eval_s3dis_6fold_baseline.json: {cache: false}

  eval_scannet:
    desc: Table III. Semantic segmentation on ScanNet v2, validation.
    cmd: python -m pipelines.tabulate eval_scannet
    deps:
      - out/snapshot/tables.json
      - out/${budget}/scannet_pointnet2/result.json
      - out/${budget}/scannet_minkunet/result.json
      - out/${budget}/scannet_point_transformer/result.json
      - out/${budget}/scannet_fptransformer/result.json
    outs:
      - results/eval_scannet.json: {cache: false}

  eval_scannet_detection:
    desc: Table IV. Object detection on ScanNet v2, validation.
    cmd: python -m pipelines.tabulate eval_scannet_detection
    deps:
      - out/snapshot/tables.json
      - out/${budget}/votenet_pointnet2/result.json
      - out/${budget}/votenet_fptransformer/result.json
      - out/${budget}/votenet_mm_pointnet2/result.json
      - out/${budget}/votenet_mm_fptransformer/result.json
      - out/${budget}/groupfree_pointnet2/result.json
      - out/${budget}/groupfree_fptransformer/result.json
      - out/${budget}/groupfree_large_pointnet2/result.json
      - out/${budget}/groupfree_large_fptransformer/result.json
    outs:
      - results/eval_scannet_detection.json: {cache: false}

  eval_kitti:
    desc: Table V. Object detection on KITTI, validation.
    cmd: python -m pipelines.tabulate eval_kitti
    deps:
      - out/snapshot/tables.json
      - out/${budget}/pointrcnn_pointnet2/result.json
      - out/${budget}/pointrcnn_point_transformer/result.json
      - out/${budget}/pointrcnn_fptransformer/result.json
      - out/${budget}/pvrcnn_pointnet2/result.json
      - out/${budget}/pvrcnn_point_transformer/result.json
      - out/${budget}/pvrcnn_fptransformer/result.json
    outs:
      - results/eval_kitti.json: {cache: false}

  eval_classification:
    desc: Table VI. Shape classification.
    cmd: python -m pipelines.tabulate eval_classification
    deps:
      - out/snapshot/tables.json
      - out/${budget}/modelnet40_pointnet2/result.json
      - out/${budget}/modelnet40_fpconv/result.json
      - out/${budget}/modelnet40_fpconv/voting.json
      - out/${budget}/modelnet40_point_transformer/result.json
      - out/${budget}/modelnet40_fptransformer/result.json
      - out/${budget}/scanobjectnn_pointnet2/result.json
      - out/${budget}/scanobjectnn_fpconv/result.json
      - out/${budget}/scanobjectnn_fpconv/voting.json
      - out/${budget}/scanobjectnn_point_transformer/result.json
      - out/${budget}/scanobjectnn_fptransformer/result.json
    outs:
      - results/eval_classification.json: {cache: false}

  eval_normals:
    desc: Table VII. Normal estimation on ModelNet40.
    cmd: python -m pipelines.tabulate eval_normals
    deps:
      - out/snapshot/tables.json
      - out/${budget}/normals_pointnet2/result.json
      - out/${budget}/normals_fpconv/result.json
      - out/${budget}/normals_fptransformer/result.json
    outs:
      - results/eval_normals.json: {cache: false}

  eval_position_encoding:
    desc: Table VIII. Position encodings, on S3DIS Area 5.
    cmd: python -m pipelines.tabulate eval_position_encoding
    deps:
      - out/snapshot/tables.json
      - out/${budget}/s3dis_local_sines/result.json
      - out/${budget}/s3dis_global_sines/result.json
      - out/${budget}/s3dis_full_sines/result.json
      - out/${budget}/s3dis_local_mlp/result.json
      - out/${budget}/s3dis_global_mlp/result.json
      - out/${budget}/s3dis_tds/result.json
    outs:
      - results/eval_position_encoding.json: {cache: false}

  eval_middle_channels:
    desc: Table IX. Middle channels of the attention, on S3DIS Area 5.
    cmd: python -m pipelines.tabulate eval_middle_channels
    deps:
      - out/snapshot/tables.json
      - out/${budget}/s3dis_middle_wide/result.json
      - out/${budget}/s3dis_area5/result.json
      - out/${budget}/s3dis_middle_narrow/result.json
      - out/${budget}/s3dis_middle_flat/result.json
    outs:
      - results/eval_middle_channels.json: {cache: false}

  eval_downsampling:
    desc: Table X. Downsampling blocks, on S3DIS Area 5.
    cmd: python -m pipelines.tabulate eval_downsampling
    deps:
      - out/snapshot/tables.json
      - out/${budget}/s3dis_gds/result.json
      - out/${budget}/s3dis_tds/result.json
      - out/${budget}/s3dis_area5/result.json
    outs:
      - results/eval_downsampling.json: {cache: false}

  eval_voxel_size:
    desc: Table XI. Voxel size, on ScanNet v2 validation.
    cmd: python -m pipelines.tabulate eval_voxel_size
    deps:
      - out/snapshot/tables.json
      - out/${budget}/scannet_minkunet_coarse/result.json
      - out/${budget}/scannet_point_transformer_coarse/result.json
      - out/${budget}/scannet_tds_coarse/result.json
      - out/${budget}/scannet_minkunet/result.json
      - out/${budget}/scannet_point_transformer/result.json
      - out/${budget}/scannet_tds/result.json
    outs:
      - results/eval_voxel_size.json: {cache: false}

  eval_neighbours:
    desc: Table XII. Neighbours of VoteNet on FPTransformer, on ScanNet v2 validation.
    cmd: python -m pipelines.tabulate eval_neighbours
    deps:
      - out/snapshot/tables.json
      - out/${budget}/neighbours_case1/result.json
      - out/${budget}/neighbours_case2/result.json
      - out/${budget}/neighbours_case3/result.json
      - out/${budget}/neighbours_case4/result.json
      - out/${budget}/votenet_fptransformer/result.json
      - out/${budget}/neighbours_case6/result.json
    outs:
      - results/eval_neighbours.json: {cache: false}

  eval_sigma:
    desc: Table XIII. FPConv's influence coefficient.
    cmd: python -m pipelines.tabulate eval_sigma
    deps:
      - out/snapshot/tables.json
      - out/${budget}/scanobjectnn_sigma_08/result.json
      - out/${budget}/scanobjectnn_sigma_10/result.json
      - out/${budget}/scanobjectnn_fpconv/result.json
      - out/${budget}/scanobjectnn_sigma_14/result.json
      - out/${budget}/scanobjectnn_sigma_16/result.json
      - out/${budget}/s3dis_sigma_01/result.json
      - out/${budget}/s3dis_fpconv/result.json
      - out/${budget}/s3dis_sigma_04/result.json
      - out/${budget}/s3dis_sigma_06/result.json
      - out/${budget}/s3dis_sigma_08/result.json
    outs:
      - results/eval_sigma.json: {cache: false}

  eval_density:
    desc: Fig. 7. Fewer points at test time, on ModelNet40.
    cmd: python -m pipelines.tabulate eval_density
    deps:
      - out/snapshot/tables.json
      - out/${budget}/modelnet40_pointnet2/density.json
      - out/${budget}/modelnet40_fpconv/density.json
      - out/${budget}/modelnet40_point_transformer/density.json
      - out/${budget}/modelnet40_fptransformer/density.json
    outs:
      - results/eval_density.json: {cache: false}

  eval_perturbations:
    desc: Table XIV. Perturbed test data.
    cmd: python -m pipelines.tabulate eval_perturbations
    deps:
      - out/snapshot/tables.json
      - out/${budget}/s3dis_minkunet/perturbations.json
      - out/${budget}/s3dis_baseline_area5/perturbations.json
      - out/${budget}/s3dis_area5/perturbations.json
      - out/${budget}/modelnet40_pointnet2/perturbations.json
      - out/${budget}/modelnet40_fpconv/perturbations.json
    outs:
      - results/eval_perturbations.json: {cache: false}

  eval_background:
    desc: Table XV. Background points, on ScanObjectNN PB_T50_RS.
    cmd: python -m pipelines.tabulate eval_background
    deps:
      - out/snapshot/tables.json
      - out/${budget}/nobg_pointnet2/result.json
      - out/${budget}/nobg_fpconv/result.json
      - out/${budget}/nobg_fptransformer/result.json
      - out/${budget}/scanobjectnn_pointnet2/result.json
      - out/${budget}/scanobjectnn_fpconv/result.json
      - out/${budget}/scanobjectnn_fptransformer/result.json
    outs:
      - results/eval_background.json: {cache: false}

  eval_mlmspt_modelnet40:
    desc: Table 1 of the MLMSPT paper. MLMSPT on ModelNet40.
    cmd: python -m pipelines.tabulate eval_mlmspt_modelnet40
    deps:
      - out/snapshot/tables.json
      - out/${budget}/modelnet40_mlmspt/result.json
    outs:
      - results/eval_mlmspt_modelnet40.json: {cache: false}

  eval_shapenet_part:
    desc: Table 2 of the MLMSPT paper. Part segmentation on ShapeNetPart.
    cmd: python -m pipelines.tabulate eval_shapenet_part
    deps:
      - out/snapshot/tables.json
      - out/${budget}/shapenetpart_mlmspt/result.json
    outs:
      - results/eval_shapenet_part.json: {cache: false}

  eval_mlmspt_ablation:
    desc: Table 3 of the MLMSPT paper. The parts of MLMSPT, on ModelNet40.
    cmd: python -m pipelines.tabulate eval_mlmspt_ablation
    deps:
      - out/snapshot/tables.json
      - out/${budget}/mlmspt_baseline/result.json
      - out/${budget}/mlmspt_ppt/result.json
      - out/${budget}/mlmspt_ppt_mlt/result.json
      - out/${budget}/mlmspt_ppt_mst/result.json
      - out/${budget}/modelnet40_mlmspt/result.json
    outs:
      - results/eval_mlmspt_ablation.json: {cache: false}

  report:
    desc: Write results/report.html and results/report/. It runs every time, because DVC cannot watch MLflow.
    cmd: python -m pipelines.report
    always_changed: true
    deps:
      - results/eval_s3dis_area5.json
      - results/eval_s3dis_6fold.json
      - results/eval_s3dis_6fold_baseline.json
      - results/eval_scannet.json
      - results/eval_scannet_detection.json
      - results/eval_kitti.json
      - results/eval_classification.json
      - results/eval_normals.json
      - results/eval_position_encoding.json
      - results/eval_middle_channels.json
      - results/eval_downsampling.json
      - results/eval_voxel_size.json
      - results/eval_neighbours.json
      - results/eval_sigma.json
      - results/eval_density.json
      - results/eval_perturbations.json
      - results/eval_background.json
      - results/eval_mlmspt_modelnet40.json
      - results/eval_shapenet_part.json
      - results/eval_mlmspt_ablation.json
    outs:
      - out/plots: {cache: false}
