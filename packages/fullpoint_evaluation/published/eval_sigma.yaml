title: FPConv's influence coefficient
source: Table XIII
decimals: 2
panels:
  - name: ScanObjectNN, PB_T50_RS
    columns: [oa]
    runs:
      scanobjectnn_sigma_08: [σ = 0.8, 84.07]
      scanobjectnn_sigma_10: [σ = 1.0, 84.39]
      scanobjectnn_fpconv: [σ = 1.2, 84.60]
      scanobjectnn_sigma_14: [σ = 1.4, 83.48]
      scanobjectnn_sigma_16: [σ = 1.6, 83.41]
  - name: S3DIS, Area 5
    columns: [miou]
    runs:
      s3dis_sigma_01: [σ = 0.1, 64.98]
      s3dis_fpconv: [σ = 0.2, 66.80]
      s3dis_sigma_04: [σ = 0.4, 66.71]
      s3dis_sigma_06: [σ = 0.6, 64.78]
      s3dis_sigma_08: [σ = 0.8, 65.89]
remarks:
  - >-
    The best S3DIS figure, 66.80, is below FPConv's 68.4 in Table I. The paper does not say which area it
    tests on.
