title: Object detection on KITTI, validation
source: Table V
legend: 3D AP in percent, at 11 and 40 recall positions.
decimals: 2
panels:
  - name: PointRCNN, by backbone
    columns: &ap [car_easy_r11, car_moderate_r11, car_hard_r11, pedestrian_easy_r11, pedestrian_moderate_r11,
      pedestrian_hard_r11, cyclist_easy_r11, cyclist_moderate_r11, cyclist_hard_r11, car_easy_r40,
      car_moderate_r40, car_hard_r40, pedestrian_easy_r40, pedestrian_moderate_r40, pedestrian_hard_r40,
      cyclist_easy_r40, cyclist_moderate_r40, cyclist_hard_r40]
    runs:
      pointrcnn_pointnet2: [PointNet++,
        88.72, 78.55, 77.72, 62.64, 55.06, 50.83, 85.68, 71.22, 65.63,
        91.28, 80.47, 78.02, 62.80, 55.41, 48.83, 90.58, 70.98, 66.65]
      pointrcnn_point_transformer: [Point Transformer,
        88.89, 78.62, 77.94, 65.53, 58.24, 55.76, 83.95, 69.45, 64.97,
        91.10, 80.23, 77.96, 65.74, 58.65, 53.45, 90.68, 71.04, 66.84]
      pointrcnn_fptransformer: [FPTransformer,
        89.05, 78.89, 78.44, 68.78, 61.45, 56.57, 84.10, 70.15, 65.55,
        91.30, 81.87, 80.14, 68.55, 61.98, 56.17, 91.76, 71.45, 67.24]
  - name: PV-RCNN, by set abstraction
    columns: *ap
    runs:
      pvrcnn_pointnet2: [MLP,
        89.23, 83.23, 78.81, 67.29, 61.01, 56.40, 87.16, 73.45, 68.98,
        92.00, 84.38, 82.42, 68.19, 60.55, 55.55, 90.39, 70.38, 65.97]
      pvrcnn_point_transformer: [Point Transformer,
        89.10, 82.98, 77.76, 67.75, 61.20, 56.43, 86.64, 72.54, 69.11,
        92.04, 84.45, 82.43, 68.23, 60.76, 56.23, 91.45, 71.23, 67.56]
      pvrcnn_fptransformer: [FPTransformer,
        89.43, 83.60, 78.84, 68.21, 61.45, 56.62, 86.59, 72.32, 69.27,
        92.15, 84.74, 82.62, 68.24, 61.10, 57.32, 92.71, 72.50, 69.26]
remarks:
  - >-
    PointRCNN's gain on moderate cars at R11 is printed as 0.44, and its figures differ by 0.34. On moderate
    cyclists at R40 it is printed as 0.57, and they differ by 0.47.
  - >-
    Both detectors have 61.45 on moderate pedestrians at R11 with FPTransformer.
