title: Position encodings, on S3DIS Area 5
source: Table VIII
legend: In percent. All six downsample with TDS.
panels:
  - columns: [miou]
    runs:
      s3dis_local_sines: ["Sinusoidal, local", 69.8]
      s3dis_global_sines: ["Sinusoidal, global", 68.4]
      s3dis_full_sines: ["Sinusoidal, full", 70.5]
      s3dis_local_mlp: ["MLP, local", 70.2]
      s3dis_global_mlp: ["MLP, global", 69.3]
      s3dis_tds: ["MLP, full", 71.5]
