# How fuzz.sh builds a target. The objects are kept, so a later run compiles only what has changed.
#
# It sets SOURCE (the source tree), TARGET, FILES (relative to SOURCE), FLAGS and LIBS, and runs this
# in a directory of the build tree.
OBJECTS = $(FILES:.c=.o)

$(TARGET): $(OBJECTS)
	clang $(FLAGS) $(OBJECTS) $(LIBS) -o $@

$(OBJECTS): %.o: $(SOURCE)/%.c $(SOURCE)/tests/fuzz/fuzz.sh
	@mkdir -p $(@D)
	clang $(FLAGS) -I.. $(addprefix -I$(SOURCE)/,include src tools) -MMD -MP -c $< -o $@

-include $(OBJECTS:.o=.d)
