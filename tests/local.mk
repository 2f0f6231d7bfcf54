# For ./run, which builds the suites first and runs them itself.
check-programs: all
	$(MAKE) $(AM_MAKEFLAGS) all-am $(check_PROGRAMS)

print-variable:
	@echo $($(VARIABLE))

.PHONY: check-programs print-variable
