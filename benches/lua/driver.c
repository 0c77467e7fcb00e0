/* driver N: runs strings.lua on N strings, or on PERCENT of them. */
#include <lauxlib.h>
#include <lualib.h>
#include <stdlib.h>

#ifndef PERCENT
#define PERCENT 100
#endif

int main(int count, char **arguments) {
    lua_State *state = luaL_newstate();
    luaL_openlibs(state);
    lua_pushinteger(state, count == 2 ? atol(arguments[1]) * PERCENT / 100 : 0);
    lua_setglobal(state, "count");
    return luaL_dofile(state, "strings.lua");
}
