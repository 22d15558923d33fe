"""What can only be chosen by trial fits, such as the number of clusters."""
