from fieldcast.cli.main import main

main()
