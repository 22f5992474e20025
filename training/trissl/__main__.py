from trissl.cli import main

main()
