"""Running blocks of replicas in other processes."""
