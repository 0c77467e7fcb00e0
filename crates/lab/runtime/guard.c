/* For -mstack-protector-guard=global, which leaves the definition to the program. */
__attribute__((weak)) unsigned long __stack_chk_guard = 0x5bd1e900;
