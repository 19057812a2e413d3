"""Tours: permutations of the cities 0 to n - 1, with operators that use the distances."""
