# The library inside someone else's program: signals, cancellation, forks, stacks and errors.
