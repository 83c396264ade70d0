apiVersion: 1
providers:
  - { name: feedlog, type: file, options: { path: /etc/feedlog/dashboards } }
