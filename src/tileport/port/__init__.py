"""From a kernel to its port. `scan`, `convert`, `migrate` and `tune` each give a policy to `driver.port_kernel`."""
