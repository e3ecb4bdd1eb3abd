# Replace the words in capitals, and then:
#   gcloud ai custom-jobs create --region REGION --display-name resnet --config deploy/vertex-job.yaml
# One replica, since Vertex AI starts no MPI. The run uses all the GPUs of that machine.
workerPoolSpecs:
  - replicaCount: 1
    machineSpec:
      machineType: a2-highgpu-4g
      acceleratorType: NVIDIA_TESLA_A100
      acceleratorCount: 4
    diskSpec:
      bootDiskType: pd-ssd
      bootDiskSizeGb: 300
    containerSpec:
      imageUri: IMAGE
      args:
        - train
        - --recipe=tpu
        - --device=gpu
        - --dtype=bf16
        - --data_dir=gs://BUCKET/imagenet
        - --cache_gib=200
        - --export_dir=gs://BUCKET/export
# Vertex AI sets AIP_MODEL_DIR to the folder `model` in here. A restarted job resumes from it.
baseOutputDirectory:
  outputUriPrefix: gs://BUCKET/runs/resnet50
