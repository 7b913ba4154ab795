# Written by ./run refresh.
code: 8c2b75157f00
site: practice
jobs:
- {name: engines, ranks: 2, device: cpu, limit_s: 1800.0, seconds: 18.0, open_for: 0.28}
- {name: verify-loop, ranks: 2, device: cpu, limit_s: 300.0, seconds: 12.0}
- {name: verify-classic, ranks: 2, device: cpu, limit_s: 300.0, seconds: 10.0}
- {name: verify-classic, ranks: 2, device: cpu, limit_s: 300.0, seconds: 17.0}
- {name: fit, ranks: 2, device: cpu, limit_s: 600.0, seconds: 18.0}
- {name: verify-loop, ranks: 2, device: cpu, limit_s: 300.0, seconds: 9.0}
- {name: verify-loop, ranks: 2, device: cpu, limit_s: 300.0, seconds: 9.0}
- {name: verify-loop, ranks: 2, device: cpu, limit_s: 300.0, seconds: 24.0}
- {name: verify-loop, ranks: 2, device: cpu, limit_s: 300.0, seconds: 6.0}
- {name: mirrored, device: cpu, limit_s: 600.0, seconds: 5.0}
- {name: launchers.sh, batch: true, nodes: 1, ranks: 2, cpus_per_rank: 1, device: cpu, limit_s: 600.0, seconds: 2.0}
