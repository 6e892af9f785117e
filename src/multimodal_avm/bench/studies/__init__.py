"""What each study asks to be fitted on a fold."""
