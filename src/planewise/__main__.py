from planewise.cli.main import main

main()
