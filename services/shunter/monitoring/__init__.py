"""What a deployment shows of itself: metrics, liveness, readiness and the state of its fleet."""
