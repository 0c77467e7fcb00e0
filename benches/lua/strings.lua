local parts, words = {}, 0
for i = 1, count do parts[i] = string.format("%d:%s", i, string.rep("ab", i % 9)):upper() end
local text = table.concat(parts, " ")
for _ in text:gmatch("%d+:%u*") do words = words + 1 end
assert(words == count and text:gsub("AB", "ba"))
