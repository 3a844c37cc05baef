from predinf_service.cli.main import main

main()
