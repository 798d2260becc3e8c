from p4vs._cli.main import main

main()
