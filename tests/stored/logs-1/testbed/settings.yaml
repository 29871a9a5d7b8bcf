servers: 2
users_per_server: 1
spammers: 5
duration: 1d
time_scale: max
lag_tolerance: 2s
mail_server: builtin
filter:
- example
pretrain: 5
params: {}
corpus:
  path:
  - demo
  headers: clean
  duplicates: group
  reuse: false
users:
  report_probability: 0.4
  rescue_probability: 0.3
  mistake_probability: 0.005
  written_per_day: 4.0
  outside_per_day: 6.0
  newsletters_per_day: 2.5
  group_probability: 0.15
  reply_probability: 0.15
  reply_delay: 47m
  contacts: 12
  sessions_per_day: 8.0
spam:
  share: 0.5
  obfuscation: 0.2
  obfuscation_strength: 0.2
  model: null
  campaigns_per_day: 20.0
  campaign_length: 2h
  harvest: 0.7
  bots: 50
  spoof_probability: 0.1
  forged_reply_probability: 0.05
  retry_probability: 0.2
replay:
  order: auto
  folds: 10
  delay: 0
  noise: 0.0
  pretrain: 0
  retrain: false
scoring:
  fp_weight: 3.0
  fp_cost: 50.0
  criticality:
    personal: 10.0
    reply: 10.0
    list: 1.0
    newsletter: 1.0
    other: 3.0
  recoverability:
    rescued: 0.1
    left: 1.0
    rejected: 1.0
    dropped: 10.0
  late_rescue: 1d
  awards:
    silver_tp_rate: 0.9
    silver_fp_rate: 0.01
    gold_tp_rate: 0.96
    gold_fp_rate: 0.002
    platinum_tp_rate: 0.99
    platinum_fp_rate: 0.0005
ssh:
  identity: null
  known_hosts: null
  config: null
  directory: ~/.antilab
gateway:
  listen: 127.0.0.1:2525
  domains: []
  forward: null
  hostname: null
  certificate: null
  private_key: null
  max_size: 26214400
  max_connections: 200
  train: []
  products: {}
  catch_all: 127.0.0.1:2526
  wait: 1h
  recipients: null
  scripts: []
  audit: 0.02
  retention: 90d
