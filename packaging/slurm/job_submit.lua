-- Makes a Slurm cluster's jobs wait for Berth. Put it beside slurm.conf, and set JobSubmitPlugins=lua there.

-- Berth gets the jobs that name one of these partitions or accounts, such as {"gpu"}. With neither, it gets all.
local partitions = {}
local accounts = {}
-- Besides root, the ids of the users who may start jobs. Add Berth's if it runs as SlurmUser.
local trusted = {[0] = true}

local INFINITE = 0xffffffff
local PENDING, RUNNING = 0, 1
-- What Berth decides by. A change to one of these makes it take the job anew.
local TERMS = {"account", "cpus_per_task", "cpus_per_tres", "exc_nodes", "features", "max_cpus", "max_nodes",
               "mem_per_tres", "min_cpus", "min_nodes", "name", "ntasks_per_node", "ntasks_per_socket", "num_tasks",
               "cores_per_socket", "sockets_per_node", "threads_per_core", "core_spec", "partition", "pn_min_cpus",
               "pn_min_memory", "qos", "req_nodes", "reservation", "shared", "time_limit", "tres_per_job",
               "tres_per_node", "tres_per_socket", "tres_per_task"}

local function names_any(text, wanted)
    for name in (text or ""):gmatch("[^,]+") do
        for _, each in ipairs(wanted) do
            if name:lower() == each:lower() then return true end
        end
    end
    return false
end

local function is_for_berth(partition, account)
    return #partitions + #accounts == 0 or names_any(partition, partitions) or names_any(account, accounts)
end

local function is_given(value)
    return type(value) == "string" or
        (type(value) == "number" and value ~= slurm.NO_VAL16 and value ~= slurm.NO_VAL and value >= -1 and value < 2^62)
end

local function is_from_berth_submit(job) return (job.comment or ""):find("^berth%-attempt:") end

-- Slurm has one hold, which Berth needs. So any other, and a count of changes, go at the end of the job's comment.
local function tagged(comment, edits, held, by_admin)
    local text, removed = comment or "", 1
    while removed > 0 do text, removed = text:gsub("%[berth%-[%w:]*%]", "") end
    text = text .. (edits > 0 and string.format("[berth-edit:%d]", edits) or "") .. (held and "[berth-held]" or "")
    if held and by_admin then text = text .. "[berth-admin]" end
    return text == "" and " " or text -- An empty one would count as no change.
end

local function refuse(why)
    slurm.log_user("%s", why)
    return slurm.ESLURM_ACCESS_DENIED
end

function slurm_job_submit(job, all_partitions, uid)
    local partition = job.partition
    for name, each in pairs(all_partitions) do
        if not partition and each.flag_default == 1 then partition = name end
    end
    if not is_from_berth_submit(job) then
        if not is_for_berth(partition, job.account or job.default_account) then return slurm.SUCCESS end
        if job.comment or job.priority == 0 then job.comment = tagged(job.comment, 0, job.priority == 0) end
    end
    job.priority = 0
    job.admin_comment = "Berth has yet to take it"
    return slurm.SUCCESS
end

function slurm_job_modify(request, job, all_partitions, uid)
    local note = job.admin_comment or ""
    if not note:find('^"?Berth ') then
        if trusted[uid] or not (request.partition or request.account) or
            not is_for_berth(request.partition, request.account) then
            return slurm.SUCCESS
        end
        return refuse("Berth schedules that partition or account. Submit the job there instead.")
    end
    -- Berth's own changes come with a note, or concern a job that it has admitted.
    local stage = note:match('^"?Berth job %d+, attempt %d+: (%a+)')
    local waits = job.job_state == PENDING and job.priority == 0 and stage ~= "admitted" and stage ~= "warned"
    local edits = math.floor(tonumber((job.comment or ""):match("%[berth%-edit:(%d+)%]")) or 0)
    local held = (job.comment or ""):find("[berth-held]", 1, true)
    local by_admin = (job.comment or ""):find("[berth-admin]", 1, true)
    -- Slurm lets only its administrators, operators and coordinators change the jobs of others.
    local is_admin = trusted[uid] or uid ~= job.user_id
    -- An array's tasks get the same request in turn, so a release leaves a trace in a field that updates ignore.
    local releases = request.priority == INFINITE or request.acctg_freq == "berth-release"
    if trusted[uid] and (request.admin_comment or not waits or (releases and not held)) then
        if request.comment then request.comment = tagged(request.comment, edits, held, by_admin) end
        return slurm.SUCCESS
    end
    if is_from_berth_submit(job) then return refuse("This job is from berth submit. Use Berth's commands on it.") end
    if not waits and job.job_state ~= RUNNING then
        return refuse("Berth is starting or stopping this job. Try again.")
    end
    -- Berth would take the job for one that has not been warned, and give it its grace again.
    if is_given(request.requeue) and note:find("warned", 1, true) and not waits then
        return refuse("Berth is stopping this job, and decides whether it is requeued.")
    end
    -- Either would end the hold.
    if is_given(request.nice) or (request.priority ~= 0 and request.priority ~= slurm.NO_VAL and not releases) then
        return refuse("Berth orders the jobs. Use berth priority.")
    end
    if releases and by_admin and not is_admin then
        return refuse("An administrator has held this job, and only an administrator can release it.")
    end
    if waits then
        for _, term in ipairs(TERMS) do
            if is_given(request[term]) then
                edits = edits + 1
                break
            end
        end
        held = request.priority == 0 or (held and not releases)
        by_admin = by_admin or (request.priority == 0 and is_admin)
    end
    if releases then request.priority, request.acctg_freq = slurm.NO_VAL, "berth-release" end
    request.comment = tagged(request.comment or job.comment, edits, held, by_admin)
    if is_from_berth_submit(request) then return refuse("That comment is reserved for Berth.") end
    return slurm.SUCCESS
end
