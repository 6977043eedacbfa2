-- For wrk: as load.lua, but each request carries the next of the keys in BEARERS.
dofile(os.getenv("LOAD_SCRIPT"))

local prepare = init
local requests, turn = {}, 0

function init(arguments)
    prepare(arguments)
    for bearer in os.getenv("BEARERS"):gmatch("%S+") do
        wrk.headers["Authorization"] = "Bearer " .. bearer
        table.insert(requests, wrk.format())
    end
end

function request()
    turn = turn % #requests + 1
    return requests[turn]
end
