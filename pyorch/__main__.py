from pyorch.cli import main

main()
