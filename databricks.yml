# The nightly workflow. Name your tables in conf/databricks.yaml, then: databricks bundle deploy
bundle:
  name: npr-spark

variables:
  catalog: {default: main}
  schema: {default: npr_spark}
  volume: {default: files, description: It has to exist in that schema.}
  cpu_node: {default: m5d.2xlarge, description: The defaults are AWS's.}
  gpu_node: {default: g5.2xlarge}

artifacts:
  wheel:
    type: whl
    path: .
    build: python3 scripts/databricks_wheel.py
    files:
      - source: dist/databricks/*.whl

resources:
  jobs:
    nightly:
      name: npr-spark nightly
      max_concurrent_runs: 1  # a schema has no lock
      schedule:
        quartz_cron_expression: 0 0 3 * * ?
        timezone_id: UTC
      job_clusters:
        - job_cluster_key: cpu
          new_cluster:
            spark_version: 17.3.x-cpu-ml-scala2.13
            node_type_id: ${var.cpu_node}
            data_security_mode: SINGLE_USER
            num_workers: 2  # not autoscaled: a worker that leaves takes cached rows with it
        - job_cluster_key: gpu  # one machine, since `train` runs on the driver
          new_cluster:
            spark_version: 17.3.x-gpu-ml-scala2.13
            node_type_id: ${var.gpu_node}
            data_security_mode: SINGLE_USER
            num_workers: 0
            spark_conf:
              spark.databricks.cluster.profile: singleNode
              spark.master: local[*, 4]
            custom_tags: {ResourceClass: SingleNode}
      tasks:
        - task_key: ingest
          job_cluster_key: cpu
          libraries: &libraries
            - whl: dist/databricks/*.whl
            - pypi: {package: transformers>=5}
          python_wheel_task: &job_of_this_name
            package_name: npr_spark
            entry_point: npr-spark
            parameters:
              - "{{task.name}}"
              - --config=${workspace.file_path}/conf/databricks.yaml
              - warehouse=${var.catalog}.${var.schema}
              - files=/Volumes/${var.catalog}/${var.schema}/${var.volume}
        - task_key: features
          depends_on: [{task_key: ingest}]
          job_cluster_key: cpu
          libraries: *libraries
          python_wheel_task: *job_of_this_name
        - task_key: sample
          depends_on: [{task_key: ingest}]
          job_cluster_key: cpu
          libraries: *libraries
          python_wheel_task: *job_of_this_name
        - task_key: train
          depends_on: [{task_key: features}, {task_key: sample}]
          job_cluster_key: gpu
          libraries: *libraries
          python_wheel_task: *job_of_this_name
        - task_key: recommend
          depends_on: [{task_key: train}]
          run_if: ALL_DONE  # after a refused model, the champion serves today's users
          job_cluster_key: cpu
          libraries: *libraries
          python_wheel_task: *job_of_this_name
        - task_key: products
          depends_on: [{task_key: features}]
          job_cluster_key: cpu
          libraries: *libraries
          python_wheel_task: *job_of_this_name
        - task_key: evaluate
          depends_on: [{task_key: train}, {task_key: recommend}]  # a refusal still fails the job
          job_cluster_key: cpu
          libraries: *libraries
          python_wheel_task: *job_of_this_name
        - task_key: report
          depends_on: [{task_key: evaluate}, {task_key: products}, {task_key: withdraw}]
          job_cluster_key: cpu
          libraries: *libraries
          python_wheel_task: *job_of_this_name
        - task_key: clean
          depends_on: [{task_key: report}]
          job_cluster_key: cpu
          libraries: *libraries
          python_wheel_task: *job_of_this_name
        - task_key: withdraw  # takedowns land, whatever became of the night
          depends_on: [{task_key: recommend}, {task_key: products}]
          run_if: ALL_DONE
          job_cluster_key: cpu
          libraries: *libraries
          python_wheel_task: *job_of_this_name
