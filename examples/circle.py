"""The points inside and outside a circle are linearly separable only in the polynomial feature space."""

import numpy as np
from sklearn.svm import SVC

import probtext

points = np.random.default_rng(0).uniform(-1, 1, (600, 2))
inside = (points**2).sum(axis=1) < 0.64
train, test = slice(400), slice(400, None)

mapped = probtext.feature_map(points, degree=2)
kernel = (points @ points[train].T + 1) ** 2

for name, svm, data in [
    ("linear", SVC(kernel="linear", C=100), points),
    ("feature map", SVC(kernel="linear", C=100), mapped),
    ("polynomial kernel", SVC(kernel="precomputed", C=100), kernel),
]:
    accuracy = svm.fit(data[train], inside[train]).score(data[test], inside[test])
    print(f"{name}: {accuracy:.1%} held-out accuracy")
