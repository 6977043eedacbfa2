-- For wrk. Arguments: the body, the least size of a whole answer, then header names and values.
local threads = {}

function setup(thread) table.insert(threads, thread) end

function init(arguments)
    wrk.method = "POST"
    wrk.body = arguments[1]
    least_size = tonumber(arguments[2])
    for index = 3, #arguments, 2 do wrk.headers[arguments[index]] = arguments[index + 1] end
    wrong = 0
end

-- JSON-RPC and XML-RPC report errors with HTTP 200, so the size is checked too.
function response(status, _, body)
    if status ~= 200 or #body < least_size then wrong = wrong + 1 end
end

function done(summary)
    local errors = summary.errors
    local failed = threads[1]:get("wrong") + errors.connect + errors.read + errors.write + errors.timeout
    print(summary.requests .. " " .. failed)
end
