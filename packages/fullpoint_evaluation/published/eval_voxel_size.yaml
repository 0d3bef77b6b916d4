title: Voxel size, on ScanNet v2 validation
source: Table XI
legend: In percent. FPTransformer downsamples with TDS here.
panels:
  - name: Coarse voxels
    columns: [miou, million_parameters, voxel_centimetres]
    runs:
      scannet_minkunet_coarse: [MinkowskiNet, 66.6, 37.9, 5]
      scannet_point_transformer_coarse: [Point Transformer, 68.0, 10.7, 5]
      scannet_tds_coarse: [FPTransformer, 70.0, 12.0, 5]
    cited:
      - [BPNet, 70.6, ~, 5]
      - [Fast Point Transformer, 70.1, 37.9, 5]
  - name: Fine voxels
    columns: [miou, million_parameters, voxel_centimetres]
    runs:
      scannet_minkunet: [MinkowskiNet, 72.2, 37.9, 2]
      scannet_point_transformer: [Point Transformer, 70.6, 10.7, 2]
      scannet_tds: [FPTransformer, 72.6, 12.0, 2]
    cited:
      - [BPNet, 72.5, ~, 2]
      - [Fast Point Transformer, 72.0, 37.9, 2]
