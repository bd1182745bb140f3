"""Group the end points of many searches into distinct minima."""

from ..core.jit import IntVector, ReadMatrix, ReadVector


def group_points(
    points: ReadMatrix, radii: ReadMatrix, keys: ReadVector, reach: ReadVector, earlier: IntVector, leaders: IntVector
) -> None:
    """Give each point the index of the first one that it matches in every coordinate, within both radii.

    Points come sorted by ``keys``, a projection, and ``reach`` is each radius projected likewise. So only
    the last few groups can match, and a million runs take linear time. ``earlier`` is workspace.
    """
    widest, latest = 0.0, -1
    for i in range(len(keys)):
        leader = latest
        while leader >= 0:
            if keys[i] - keys[leader] > reach[i] + widest:
                leader = -1
                break
            matches = True
            for j in range(points.shape[1]):
                matches &= abs(points[i, j] - points[leader, j]) <= radii[i, j] + radii[leader, j]
            if matches:
                break
            leader = earlier[leader]
        if leader < 0:
            earlier[i], leader, latest = latest, i, i
            widest = max(widest, reach[i])
        leaders[i] = leader
