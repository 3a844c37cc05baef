global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - rules.yml
  - rules_cluster.yml

scrape_configs:
  - job_name: predinf
    authorization:
      credentials_file: ../secrets/http_token
    # List every daemon or worker in targets/. Prometheus notices changes there by itself.
    file_sd_configs:
      - files: [targets/*.yml]
