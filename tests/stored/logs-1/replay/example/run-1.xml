<?xml version="1.0" encoding="UTF-8"?>
<run format="1" protocol="toe" filter="example" seed="1" mail="5917a03afdedd4c52a7341a3c653dcc1" corpus="22c85668fd8a9eb87cbc7082692e33a2" settings="8d07d48f9d9ec8a9" tuning="default" order="mixed">
    <message id="A64D871949C0@dune.test" time="0.000" from="sender@outside.test" to="user@replay.test" source="spam/00001" send="10" kind="personal" truth="spam" verdict="ham" score="0.5"/>
    <feedback id="A64D871949C0@dune.test" time="0.000" to="user@replay.test" label="spam"/>
    <message id="078FDFC7E5E0@lichen.test" time="60.000" from="sender@outside.test" to="user@replay.test" source="ham/00001" send="0" kind="personal" truth="ham" verdict="spam" score="0.989864" genre="personal"/>
    <feedback id="078FDFC7E5E0@lichen.test" time="60.000" to="user@replay.test" label="ham"/>
    <message id="8292D2BD4212@weir.test" time="120.000" from="sender@outside.test" to="user@replay.test" source="spam/00002" send="11" kind="personal" truth="spam" verdict="ham" score="0.9"/>
    <feedback id="8292D2BD4212@weir.test" time="120.000" to="user@replay.test" label="spam"/>
    <message id="FEBAD4828F53@alder.test" time="180.000" from="sender@outside.test" to="user@replay.test" source="ham/00002" send="1" kind="reply" truth="ham" verdict="spam" score="0.939392" genre="reply"/>
    <feedback id="FEBAD4828F53@alder.test" time="180.000" to="user@replay.test" label="ham"/>
    <message id="7696F24B53D7@weir.test" time="240.000" from="sender@outside.test" to="user@replay.test" source="spam/00003" send="12" kind="personal" truth="spam" verdict="ham" score="0.304924"/>
    <feedback id="7696F24B53D7@weir.test" time="240.000" to="user@replay.test" label="spam"/>
    <message id="B90C7AA9E29C@knoll.test" time="300.000" from="sender@outside.test" to="user@replay.test" source="spam/00004" send="13" kind="personal" truth="spam" verdict="spam" score="0.983926"/>
    <message id="263CD4641EAD@alder.test" time="360.000" from="sender@outside.test" to="user@replay.test" source="ham/00003" send="2" kind="personal" truth="ham" verdict="ham" score="0.822512" genre="personal"/>
    <message id="7AE8E6748E7E@lichen.test" time="420.000" from="sender@outside.test" to="user@replay.test" source="ham/00004" send="3" kind="personal" truth="ham" verdict="ham" score="0.881043" genre="personal"/>
    <message id="7E5FBA802E1A@tarn.test" time="480.000" from="sender@outside.test" to="user@replay.test" source="spam/00005" send="14" kind="personal" truth="spam" verdict="ham" score="0.776397"/>
    <feedback id="7E5FBA802E1A@tarn.test" time="480.000" to="user@replay.test" label="spam"/>
    <message id="6EFAC576DBED@inlet.test" time="540.000" from="sender@outside.test" to="user@replay.test" source="spam/00006" send="15" kind="personal" truth="spam" verdict="ham" score="0.81873"/>
    <feedback id="6EFAC576DBED@inlet.test" time="540.000" to="user@replay.test" label="spam"/>
    <message id="DB4AD5ED39E1@heath.test" time="600.000" from="sender@outside.test" to="user@replay.test" source="ham/00005" send="4" kind="personal" truth="ham" verdict="ham" score="0.863096" genre="personal"/>
    <message id="410F4B092C10@alder.test" time="660.000" from="sender@outside.test" to="user@replay.test" source="spam/00007" send="16" kind="personal" truth="spam" verdict="spam" score="0.978958"/>
    <message id="9319A57DB51D@yarrow.test" time="720.000" from="sender@outside.test" to="user@replay.test" source="spam/00008" send="17" kind="personal" truth="spam" verdict="spam" score="0.962179"/>
    <message id="CABDABF2EBFF@quarry.test" time="780.000" from="sender@outside.test" to="user@replay.test" source="ham/00006" send="5" kind="personal" truth="ham" verdict="ham" score="0.840732" genre="personal"/>
    <message id="7DE713EFEEA9@fen.test" time="840.000" from="sender@outside.test" to="user@replay.test" source="spam/00009" send="18" kind="personal" truth="spam" verdict="spam" score="0.993935"/>
    <message id="9E1F0C16CE15@pumice.test" time="900.000" from="sender@outside.test" to="user@replay.test" source="ham/00007" send="6" kind="personal" truth="ham" verdict="ham" score="0.54354" genre="personal"/>
    <message id="CA297982DDCD@inlet.test" time="960.000" from="sender@outside.test" to="user@replay.test" source="ham/00008" send="7" kind="reply" truth="ham" verdict="ham" score="0.267009" genre="reply"/>
    <message id="022854837FE9@quarry.test" time="1020.000" from="sender@outside.test" to="user@replay.test" source="ham/00009" send="8" kind="list" truth="ham" verdict="spam" score="0.989452" genre="list"/>
    <feedback id="022854837FE9@quarry.test" time="1020.000" to="user@replay.test" label="ham"/>
    <message id="6CF2F80057BA@knoll.test" time="1080.000" from="sender@outside.test" to="user@replay.test" source="ham/00010" send="9" kind="personal" truth="ham" verdict="ham" score="0.755363" genre="personal"/>
    <message id="33967C592DE0@yarrow.test" time="1140.000" from="sender@outside.test" to="user@replay.test" source="spam/00010" send="19" kind="personal" truth="spam" verdict="ham" score="0.278635"/>
    <feedback id="33967C592DE0@yarrow.test" time="1140.000" to="user@replay.test" label="spam"/>
</run>
