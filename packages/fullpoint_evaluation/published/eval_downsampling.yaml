title: Downsampling blocks, on S3DIS Area 5
source: Table X
panels:
  - columns: [miou, macc, oa, million_parameters]
    runs:
      s3dis_gds: [GDS, 69.2, 76.3, 89.3, 10.5]
      s3dis_tds: [TDS, 71.5, 78.2, 91.1, 10.7]
      s3dis_area5: [SADS, 72.2, 78.5, 91.5, 10.9]
remarks:
  - >-
    The gains in OA over GDS are printed as 0.8 and 1.2, and the figures differ by 1.8 and 2.2. Either they or
    GDS's 89.3 are misprinted.
