"""The auditor's tools. They need the data folder and nothing else."""
