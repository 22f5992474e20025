from scribblematte.cli import main

main(prog_name="scribblematte")
