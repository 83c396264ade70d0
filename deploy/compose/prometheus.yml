global:
  scrape_interval: 5s
  evaluation_interval: 15s

rule_files: [/etc/feedlog/alerts.yaml]

scrape_configs:
  - job_name: feedlog
    # A service's name has an address for each replica.
    dns_sd_configs:
      - { names: [ingest., processor.], type: A, port: 9464, refresh_interval: 10s }
    relabel_configs:
      - { target_label: pipeline, replacement: compose }
