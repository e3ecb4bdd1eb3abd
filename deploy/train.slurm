#!/usr/bin/env bash
# Usage: sbatch deploy/train.slurm --data_dir DATA --model_dir RUN [FLAG...]
# Every node must see both folders. A job that is pre-empted or requeued resumes.
# For GPUs add --gpus-per-node: with --gpus-per-task, NCCL may not reach the other GPUs of a node.
#SBATCH --job-name=resnet
#SBATCH --nodes=4
#SBATCH --ntasks-per-node=1
#SBATCH --exclusive
#SBATCH --time=24:00:00
#SBATCH --requeue
# Else a requeued job empties its log.
#SBATCH --open-mode=append
# A minute before the limit, the ranks stop at one step and save.
#SBATCH --signal=USR1@60
exec srun --mpi=pmix --cpu-bind=none --kill-on-bad-exit resnet train "$@"
