-- For wrk -s: reads people 1 to 1000 at random. See docs/defences.md.
function request()
  return wrk.format("GET", "/person/" .. math.random(1000))
end
