"""Squared-hinge SVMs by dual coordinate descent: the back end of the default `train`."""
