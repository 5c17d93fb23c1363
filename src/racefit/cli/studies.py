COMMANDS: tuple[()] = ()
