from migrator._cli import main

main()
