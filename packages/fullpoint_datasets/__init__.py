"""From files to what networks take. Import from the modules: this file stays free of NumPy.

`catalogue` names each benchmark's reader. Readers turn `sources` into `prepared` stores, from which
`sampling`, `shape_sampling`, `room_objects` and `kitti.sampling` draw. People's own scans come through
`formats`, are measured by `survey`, and reach a network by `tiles` and `blending`.
"""
