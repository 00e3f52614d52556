from tileport.cli import main

main()
