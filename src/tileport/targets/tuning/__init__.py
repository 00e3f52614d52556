"""What `tune` adds to a finished port: launch options and warp specialisation."""
