"""Libraries after `migrate --to both`, through their own ops."""
