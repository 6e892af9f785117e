"""What a study leaves behind: its folder, its report, and its run in MLflow."""
