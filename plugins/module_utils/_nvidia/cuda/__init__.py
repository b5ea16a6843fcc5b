"""Plans CUDA's packages, and checks that CUDA starts."""
