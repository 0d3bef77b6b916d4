title: Middle channels of the attention, on S3DIS Area 5
source: Table IX
legend: In percent. A row names Cm at each level.
panels:
  - columns: [miou, macc, oa, million_parameters]
    runs:
      s3dis_middle_wide: [8 16 32 64 128, 70.7, 77.5, 90.8, 11.1]
      s3dis_area5: [4 8 16 32 64, 72.2, 78.5, 91.5, 10.9]
      s3dis_middle_narrow: [2 4 8 16 32, 70.2, 77.4, 91.3, 10.7]
      s3dis_middle_flat: [8 8 16 16 32, 70.8, 77.0, 90.8, 10.7]
remarks:
  - >-
    The last two cases have 10.77M and 10.78M parameters, printed as 10.7M.
