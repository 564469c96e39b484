from editsuite.cli import main

main()
