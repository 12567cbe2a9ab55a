from marineseg.cli import main

main()
