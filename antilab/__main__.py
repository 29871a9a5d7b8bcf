from antilab.cli.main import main

main()
